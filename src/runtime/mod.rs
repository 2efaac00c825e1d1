//! Watermarks, tasks, shuffle, commit and restore, over a small log interface.

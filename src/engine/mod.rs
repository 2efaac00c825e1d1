//! Events and time in; matches and state changes out.

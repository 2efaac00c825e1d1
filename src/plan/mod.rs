//! The whole set of patterns as one relational plan.

mod scalar;

//! Tallyhold's pages for operators.

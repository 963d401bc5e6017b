//! The store and its shelves, on a real disk.

mod records;
mod space;

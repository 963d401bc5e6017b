//! The shelves on a real disk.

mod space;

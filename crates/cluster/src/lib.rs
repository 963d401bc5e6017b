//! Tallyhold's engine on several machines, driven by Raft.

"""The fault runner; see docs/guarantees.md."""

"""What the tests stand on: PostgreSQL clusters, databases and server processes."""

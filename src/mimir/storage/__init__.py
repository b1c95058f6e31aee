"""Engine, tables and migrations: the only layer that knows the SQL dialect."""

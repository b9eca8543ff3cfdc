"""A backup is a gzipped tar: a manifest, then the stored files, then each table's rows as JSON, for any database."""

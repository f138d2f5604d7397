"""What the user chose, in flags, a configuration file or a call, and the job that comes of it."""

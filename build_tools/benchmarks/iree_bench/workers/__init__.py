"""Programs that load native model libraries, and so run in processes of their own."""

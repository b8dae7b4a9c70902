"""Build, run and compare benchmark suites for the IREE ML compiler."""

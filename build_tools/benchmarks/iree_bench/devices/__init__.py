"""The places where cases run, behind one small interface."""

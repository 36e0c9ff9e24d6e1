"""The paper's studies. Each verifies its inputs as `evaluate` does, and logs nothing."""

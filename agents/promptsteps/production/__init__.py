"""Production features: safety checks (lesson s12), monitoring (s14) and a service (s15)."""

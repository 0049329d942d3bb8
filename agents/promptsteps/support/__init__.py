"""What no lesson teaches: the terminal, the endpoint, gateways, files and processes."""

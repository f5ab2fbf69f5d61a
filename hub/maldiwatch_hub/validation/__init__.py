"""What is handed to an inspector: the validation packet and the monthly summary."""

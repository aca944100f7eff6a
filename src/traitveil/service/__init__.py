"""The HTTP service and page through which people see what is inferred about them, and switch it off."""

"""Adding and connecting to servers, and seeing what they offer and send."""

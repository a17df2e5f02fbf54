"""Other clients' server configs: reading them, saving their servers, and resolving their variables."""

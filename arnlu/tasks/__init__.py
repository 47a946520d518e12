"""Tasks. Each is handed an encoder and never imports one."""

"""The nn.Modules, with their equations in plain torch operations."""

"""The project file of a saved server, and its traces."""

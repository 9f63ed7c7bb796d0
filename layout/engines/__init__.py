"""The engines that give a view its coordinates."""

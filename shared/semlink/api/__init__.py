"""The functions that `import semlink` offers."""

"""Sources, languages, modules, linking and what a program holds."""

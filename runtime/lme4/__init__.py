"""The posterior against lme4, live or from a saved reference."""

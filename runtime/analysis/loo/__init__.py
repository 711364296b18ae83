"""Cross-validation without refitting."""

"""The manual: that its links and its commands are right."""

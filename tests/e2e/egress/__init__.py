"""What leaves a sandbox, and the credentials that go with it."""

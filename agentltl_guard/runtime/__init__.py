"""Live enforcement: guards, sessions, telemetry and stores."""

"""What Sheerplan reads from AWS and stores: scans, drift, health and kops state stores."""

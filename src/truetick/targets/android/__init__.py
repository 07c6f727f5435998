"""`adb:`: a benchmark program on an Android device."""

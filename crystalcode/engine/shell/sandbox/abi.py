"""The Landlock version from which the kernel controls each thing."""

MOVES = 2  # Linux 5.19
TRUNCATION = 3  # 6.2
DEVICE_REQUESTS = 5  # 6.10
SCOPES = 6  # 6.12
SOCKET_FILES = 9

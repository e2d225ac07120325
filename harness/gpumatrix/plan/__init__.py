"""Case files + matrix + release lists -> jobs, and why others are left out. Installs nothing."""

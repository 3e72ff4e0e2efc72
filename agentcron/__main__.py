"""`python -m agentcron` is the `agentcron` command."""

from agentcron.entrypoints.cli.main import main

if __name__ == "__main__":
    main(prog_name="agentcron")

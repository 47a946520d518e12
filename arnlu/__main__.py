from arnlu.cli import main

main(prog_name="arnlu")

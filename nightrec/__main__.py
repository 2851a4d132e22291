from nightrec.cli import app

app(prog_name="nightrec")

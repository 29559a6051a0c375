from jaxbandits.cli import program

program()

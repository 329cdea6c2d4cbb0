from edgeward_training.command import run
from edgeward_training.papers.command import reproduce

if __name__ == "__main__":
    run(reproduce)

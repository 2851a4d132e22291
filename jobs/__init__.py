"""The steps of a night. They hand each other files under the folder of their run."""

"""What the tasks share: the `Task` interface and its registry, the model shell, and each verb's options."""

"""Teaching a model from plot photos: by self-training, corrected lists and boxed plants."""

-- Format 1 of project.sqlite. Paths start at the project's folder, and use "/".
-- Coordinates are pixels of the upright photo, from its top left corner.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- as typed
);

CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,  -- SHA-256 of the file
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,  -- with the folders that it came in
    file TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    is_mosaic INTEGER NOT NULL
);

-- What is known of a photo: its paddock, date, height, corners and so on. A blank has no row.
-- An imported column that is only carried along is named "column:" and its header.
CREATE TABLE fields (
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    name TEXT NOT NULL,
    value TEXT NOT NULL,  -- as typed
    PRIMARY KEY (photo, name)
);

CREATE TABLE paddocks (
    name TEXT PRIMARY KEY,
    area_ha TEXT NOT NULL  -- as typed
);

-- Files beside the photos: paddock outlines, a mosaic's plots, a checklist, earlier results.
CREATE TABLE attachments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    photo INTEGER REFERENCES photos ON DELETE CASCADE,  -- NULL if it is for the whole project
    file TEXT NOT NULL
);

-- Each photo's latest result in each task.
CREATE TABLE results (
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    task TEXT NOT NULL,
    inputs TEXT NOT NULL,  -- a digest of all that it was measured from; with another, it is out of date
    tables TEXT NOT NULL,  -- JSON: lists of rows, under "photo" and perhaps "plots"
    PRIMARY KEY (photo, task)
);

CREATE TABLE classes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    colour TEXT NOT NULL  -- #rrggbb
);

CREATE TABLE points (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    class INTEGER REFERENCES classes,  -- NULL while a random point waits, and once a point is erased
    is_random INTEGER NOT NULL  -- random points correct shares, and never train
);

-- For undo.
CREATE TABLE point_changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    point INTEGER NOT NULL REFERENCES points ON DELETE CASCADE,
    class_before INTEGER REFERENCES classes ON DELETE CASCADE
);

CREATE TABLE species_lists (
    photo INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE,
    names TEXT NOT NULL  -- JSON: all that the user says is in the photo
);

CREATE TABLE plants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    species TEXT NOT NULL,
    box TEXT NOT NULL  -- JSON: left, top, right, bottom
);

-- Where a folder in models/ came from, if it was made here.
CREATE TABLE models (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    base TEXT NOT NULL,  -- the model that it started from, or ""
    summary TEXT NOT NULL  -- JSON: its scores, as the page shows them
);

CREATE INDEX points_by_photo ON points (photo);
CREATE INDEX changes_by_point ON point_changes (point);

CREATE TABLE logs (
    id      bigint,
    logged  timestamp,
    level   text,
    host    text,
    message text,
    PRIMARY KEY (id)
);

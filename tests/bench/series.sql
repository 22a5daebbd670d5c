CREATE TABLE series (
    sensor      text,
    taken       timestamp,
    temperature double,
    humidity    double,
    pressure    double,
    power       double,
    PRIMARY KEY (sensor, taken)
);

-- The latest checkpoint that each witness and mirror has cosigned. Were these entries, each would call for another.
CREATE TABLE cosignatures (
    cosigner bytea PRIMARY KEY,
    role     text NOT NULL, -- the one that it held when it signed
    size     bigint NOT NULL,
    line     text NOT NULL
);

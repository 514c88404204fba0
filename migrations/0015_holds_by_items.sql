-- A repeat without a key finds its hold by the items, however many holds the user has.
DROP INDEX holds_of_user;
CREATE INDEX holds_of_user ON holds (user_id, inventory, state, hashtext(items::text));

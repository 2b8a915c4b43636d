CREATE TABLE customers (
  id integer PRIMARY KEY,
  name text NOT NULL,
  last_order_at timestamptz
);

CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer_id integer NOT NULL REFERENCES customers,
  status text NOT NULL,
  amount numeric(18, 2) NOT NULL,
  ship_date date,
  updated_at timestamptz NOT NULL
);

INSERT INTO customers (id, name) SELECT n, 'Customer ' || n FROM generate_series(1, 100) AS n;

-- One step of the workload. Orders come, ship and go, so the tables stay small however long it runs.
CREATE PROCEDURE trade() LANGUAGE sql AS $$
  WITH placed AS (
    INSERT INTO orders (customer_id, status, amount, updated_at)
    SELECT 1 + floor(random() * 100), 'open', random() * 500, now() FROM generate_series(1, 5)
    RETURNING customer_id
  )
  UPDATE customers SET last_order_at = now() WHERE id IN (SELECT customer_id FROM placed);

  UPDATE orders SET status = 'shipped', ship_date = current_date, updated_at = now()
  WHERE status = 'open' AND updated_at < now() - interval '20 seconds';

  DELETE FROM orders WHERE updated_at < now() - interval '10 minutes';
$$;

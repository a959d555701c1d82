-- A forum, whose pages join tables that do not carry the page's key.  Members
-- and posts are both numbered 1 to 5,000, so that one key serves every view.

SELECT setseed(0);

CREATE FUNCTION pick(n int) RETURNS bigint LANGUAGE sql
RETURN 1 + floor(random() * n);

CREATE TABLE members (id bigint PRIMARY KEY, name text, bio text);
CREATE TABLE communities (id bigint PRIMARY KEY, name text, description text);
CREATE TABLE posts (
	id bigint PRIMARY KEY, community_id bigint, author_id bigint, title text, body text);
CREATE TABLE comments (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, post_id bigint, author_id bigint, body text);
CREATE TABLE votes (post_id bigint, member_id bigint, score int, PRIMARY KEY (post_id, member_id));

INSERT INTO members SELECT i, 'Member ' || i, md5(i::text) FROM generate_series(1, 5000) i;
INSERT INTO communities SELECT i, 'Community ' || i, md5(i::text) FROM generate_series(1, 100) i;
INSERT INTO posts
SELECT i, pick(100), pick(5000), 'Post ' || i, repeat(md5(i::text), 10) FROM generate_series(1, 5000) i;

-- 25 comments a post, by different members: a list reaches 50 rows.
INSERT INTO comments (post_id, author_id, body)
SELECT p, (p * 37 + n * 199) % 5000 + 1, md5(p || '.' || n)
FROM generate_series(1, 25) n, generate_series(1, 5000) p ORDER BY random();
INSERT INTO votes SELECT pick(5000), pick(5000), 1 FROM generate_series(1, 250000)
ON CONFLICT DO NOTHING;

CREATE INDEX ON posts (author_id);
CREATE INDEX ON comments (post_id);
CREATE INDEX ON comments (author_id);
VACUUM (FREEZE, ANALYZE) members, communities, posts, comments, votes;

CREATE VIEW post_page AS
SELECT p.id, p.title, p.body, m.name AS author, c.name AS community, c.description,
	(SELECT count(*) FROM comments WHERE post_id = p.id) AS comments,
	(SELECT coalesce(sum(score), 0) FROM votes WHERE post_id = p.id) AS score
FROM posts p
JOIN members m ON m.id = p.author_id
JOIN communities c ON c.id = p.community_id;

CREATE VIEW user_profile AS
SELECT m.id, m.name, m.bio,
	(SELECT count(*) FROM posts WHERE author_id = m.id) AS posts,
	(SELECT count(*) FROM comments WHERE author_id = m.id) AS comments,
	(SELECT coalesce(sum(v.score), 0) FROM posts p JOIN votes v ON v.post_id = p.id
	 WHERE p.author_id = m.id) AS karma
FROM members m;

CREATE VIEW comment_list AS
SELECT c.post_id AS id,
	string_agg(m.name || ' wrote ' || c.body, ' ' ORDER BY c.id) AS comments
FROM comments c JOIN members m ON m.id = c.author_id
GROUP BY c.post_id;

-- The same values from one table, to show what reaching rows adds to a hit.
CREATE TABLE stored_lists AS SELECT * FROM comment_list;
ALTER TABLE stored_lists ADD PRIMARY KEY (id);
CREATE VIEW stored_list AS SELECT * FROM stored_lists;

SELECT cache_create(v, key => 'id')
FROM unnest('{post_page, user_profile, comment_list, stored_list}'::regclass[]) v;

-- One write, which returns its table.  Votes and comments go to the given post.
CREATE FUNCTION forum_write(post bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	dice float8 := random();
	somebody bigint := pick(5000);
	stamp text := md5(random()::text);
BEGIN
	IF dice < 0.5 THEN
		INSERT INTO votes VALUES (post, somebody, 1)
		ON CONFLICT (post_id, member_id) DO UPDATE SET score = -votes.score;
		RETURN 'votes';
	ELSIF dice < 0.7 THEN
		INSERT INTO comments (post_id, author_id, body) VALUES (post, somebody, stamp);
		RETURN 'comments';
	ELSIF dice < 0.8 THEN
		UPDATE posts SET title = stamp WHERE id = post;
		RETURN 'posts';
	ELSIF dice < 0.95 THEN
		UPDATE members SET name = left(stamp, 11) WHERE id = somebody;
		RETURN 'members';
	END IF;
	UPDATE communities SET description = stamp WHERE id = somebody % 100 + 1;
	RETURN 'communities';
END $$;

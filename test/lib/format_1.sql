-- From pg_dump of version 1.0.  Users have dumps like this one: never change it.

SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
CREATE EXTENSION IF NOT EXISTS cachethru WITH SCHEMA public;
CREATE TABLE public.users (
    id bigint NOT NULL,
    email text,
    name text
);
SECURITY LABEL FOR cachethru ON TABLE public.users IS '{"format": 1, "name": "public.users", "key_count": 1, "ttl": 3600, "negative_ttl": 5, "jitter": 0.25, "bloom": false}';
SECURITY LABEL FOR cachethru ON COLUMN public.users.id IS '1';
CREATE VIEW public.headcount AS
 SELECT count(*) AS count
   FROM public.users;
SECURITY LABEL FOR cachethru ON VIEW public.headcount IS '{"format": 1, "name": "public.headcount", "key_count": 0, "consistency": "ttl", "ttl": 3600, "hot_ttl": 7200, "stale_if_error": 10800, "refresh_every": 1800, "vary_by": "app.tenant"}';
CREATE TABLE public.posts (
    id bigint NOT NULL,
    author_id bigint,
    title text
);
CREATE TABLE public.site (
    banner text
);
CREATE VIEW public.post_page AS
 SELECT p.id,
    p.title,
    u.name,
    ( SELECT site.banner
           FROM public.site) AS banner
   FROM (public.posts p
     JOIN public.users u ON ((u.id = p.author_id)));
SECURITY LABEL FOR cachethru ON VIEW public.post_page IS '{"format": 1, "name": "public.post_page", "key_count": 1, "trust_immutable": true, "transparent": true}';
SECURITY LABEL FOR cachethru ON COLUMN public.post_page.id IS '1';
CREATE TABLE public.votes (
    post_id bigint,
    day date,
    points integer
);
CREATE VIEW public.score AS
 SELECT v.day,
    p.id AS post_id,
    p.title,
    sum(v.points) AS sum
   FROM (public.posts p
     JOIN public.votes v ON ((v.post_id = p.id)))
  GROUP BY v.day, p.id, p.title;
SECURITY LABEL FOR cachethru ON VIEW public.score IS '{"format": 1, "name": "public.score", "key_count": 2}';
SECURITY LABEL FOR cachethru ON COLUMN public.score.day IS '2';
SECURITY LABEL FOR cachethru ON COLUMN public.score.post_id IS '1';
CREATE VIEW public.sign_in AS
 SELECT lower(users.email) AS email,
    users.name
   FROM public.users;
SECURITY LABEL FOR cachethru ON VIEW public.sign_in IS '{"format": 1, "name": "public.login", "key_count": 1, "admit_after": 2}';
SECURITY LABEL FOR cachethru ON COLUMN public.sign_in.email IS '1';
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
CREATE TRIGGER cachethru_posts AFTER INSERT OR DELETE OR UPDATE ON public.posts FOR EACH ROW EXECUTE FUNCTION cachethru.note_write('public.post_page', 'id', 'id, author_id, title', 'public.score', 'id, ""', 'id, title');
ALTER TRIGGER cachethru_posts ON public.posts DEPENDS ON EXTENSION cachethru;
ALTER TABLE public.posts ENABLE ALWAYS TRIGGER cachethru_posts;
CREATE TRIGGER cachethru_site AFTER INSERT OR DELETE OR UPDATE ON public.site FOR EACH ROW EXECUTE FUNCTION cachethru.note_write('public.post_page', '', 'banner');
ALTER TRIGGER cachethru_site ON public.site DEPENDS ON EXTENSION cachethru;
ALTER TABLE public.site ENABLE ALWAYS TRIGGER cachethru_site;
CREATE TRIGGER cachethru_users AFTER INSERT OR DELETE OR UPDATE ON public.users FOR EACH ROW EXECUTE FUNCTION cachethru.note_write('public.users', 'id', '*', 'public.post_page', '3: id', 'id, name', 'public.login', '"=lower(email)"', 'email, name');
ALTER TRIGGER cachethru_users ON public.users DEPENDS ON EXTENSION cachethru;
ALTER TABLE public.users ENABLE ALWAYS TRIGGER cachethru_users;
CREATE TRIGGER cachethru_votes AFTER INSERT OR DELETE OR UPDATE ON public.votes FOR EACH ROW EXECUTE FUNCTION cachethru.note_write('public.score', 'post_id, day', 'post_id, day, points');
ALTER TRIGGER cachethru_votes ON public.votes DEPENDS ON EXTENSION cachethru;
ALTER TABLE public.votes ENABLE ALWAYS TRIGGER cachethru_votes;

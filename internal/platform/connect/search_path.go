package connect

// leaveOwnSchema takes "$user" out of the search path of a role named sluice. It would make Sluice's private schema that role's
// default one, and a handler's table task would be Sluice's. The path stays as it is where the schema sluice was the default one
// of an earlier release, since the record tables and the user's own are there too.
const leaveOwnSchema = `
	do $$
	declare
		tables name[];
	begin
		if current_user <> 'sluice' then
			return;
		end if;
		tables = array(
			select relname from pg_class where relnamespace = to_regnamespace('sluice') and relname in ('task_attempt', 'record_table'));
		if tables = '{task_attempt}' then
			return;
		elsif 'record_table' = any (tables) and has_schema_privilege('sluice', 'usage') then
			if exists (select from sluice.record_table join pg_class on oid = relation where placed and relnamespace = 'sluice'::regnamespace) then
				return;
			end if;
		end if;
		perform set_config('search_path', array_to_string(array(
			select btrim(schema) from unnest(string_to_array(current_setting('search_path'), ',')) schema
			where btrim(schema, ' "') <> '$user'), ', '), false);
	end $$`

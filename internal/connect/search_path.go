package connect

// leaveOwnSchema takes the schema sluice out of a session's search path. The default path has it first for a role named
// sluice, whose new tables would then be made among the private ones.
const leaveOwnSchema = `select set_config('search_path', replace(current_setting('search_path'), '"$user", ', ''), false)
	where current_user = 'sluice'`

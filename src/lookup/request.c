/*
 * request.c
 *		What the keys of one call share, and what each has to itself.
 */
#include "postgres.h"

#include "load/observer.h"
#include "lookup/bypass.h"
#include "lookup/request.h"

/* The reader's verdict must be for the active snapshot and the current role. */
void
request_begin(Request *request, Reader *reader, Form form, Purpose purpose)
{
	static int64 uncounted[COUNTER_ENTRIES];
	BypassReason reason = bypass_for_settings(&reader->definition->analysis);

	Assert(IsTransactionState() && ActiveSnapshotSet());
	request->reader = reader;
	request->definition = reader->definition;
	request->verdict = reader->verdict;
	request->snapshot = GetActiveSnapshot();
	request->form = form;
	request->purpose = purpose;
	request->counts =
		purpose == PURPOSE_SERVE ? reader->pending->counts : uncounted;
	request->not_before = 0;
	request->idle_refreshes = 0;
	request->setter = reader->inputs.role;
	if (unlikely(reason))
	{
		request->verdict.may_store = false;
		request->verdict.bypass = reason;
	}
	if (unlikely(innermost_observer))
		observer_note_lookup(&reader->definition->analysis);
	request->variant =
		reader->variants.are_many ? variant_of_rows(&reader->variants) : 0;
	request->json_tag =
		form == FORM_JSON ? variant_of_json(&reader->variants) : 0;
}

Load
request_load(const Request *request)
{
	return (Load){.loader = &request->reader->loader,
				  .snapshot = request->snapshot,
				  .is_permitted = request->verdict.is_permitted,
				  .is_shared = request->verdict.may_store,
				  .variant = request->variant};
}

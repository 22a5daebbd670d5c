/* About how much text a store's rows make, found without reading any of them. */
#pragma once

#include "engine/store/layout.h"
#include "engine/tablet/description.h"

/* With `with_past`, it covers every version that is kept. A rowset's widths are read from its page
 * indexes once. A call stops doing that after `max_parts` files, and takes the remaining rowsets to
 * be twice as wide as the widest that is known. */
struct tfs_text_size tfs_layout_text_size(const struct tfs_layout *layout, bool with_past,
                                          size_t max_parts);

#pragma once

/* Makes the thread's next piece begin a bulk batch, however small it is. */
void force_bulk(void);

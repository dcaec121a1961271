#include "format/document.h"

#include "base/clock.h"
#include "base/json.h"

cJSON *document_text(const char *text) {
    AUTO(buf_deinit) struct buf json = {0};
    json_add_string(&json, text);
    return cJSON_CreateRaw(buf_text(&json));
}

cJSON *document_texts(struct strings texts) {
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < texts.count; i++)
        cJSON_AddItemToArray(array, document_text(texts.items[i]));
    return array;
}

cJSON *document_time(uint64_t wall) {
    AUTO(buf_deinit) struct buf text = {0};
    clock_add_utc(&text, wall);
    return cJSON_CreateString(buf_text(&text));
}

void document_add(struct buf *out, const cJSON *document) {
    AUTO_FREE char *text = cJSON_PrintUnformatted(document);
    buf_add_text(out, text ?: "null");
}

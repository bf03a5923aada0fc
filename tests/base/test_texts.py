from cmvr_es.base.texts import name_id, text_id, text_of


def test_any_text_comes_back_and_none_is_zero():
    for text in ("plain", "{braces}", "\0", "\udc80", "x" * 100_000):
        assert text_of(text_id(text)) == text
    assert (text_id(""), text_id(None), name_id(""), text_of(0)) == (0, 0, 0, "")


def test_a_flood_pushes_out_old_texts_but_no_name_and_nothing_that_is_still_read():
    name, read, unread = name_id("a name"), text_id("still read"), text_id("never read")
    for number in range(10_000):
        text_id(f"flood {number}")
        if number % 1000 == 0:
            text_of(read)
    assert (text_of(name), text_of(read)) == ("a name", "still read")
    assert "no longer kept" in text_of(unread)
    assert text_id("never read") == unread
